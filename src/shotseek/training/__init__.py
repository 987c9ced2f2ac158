"""Fine-tuning recipes, on one training loop."""
