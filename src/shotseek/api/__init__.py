"""The Python API, which `shotseek` exports."""
