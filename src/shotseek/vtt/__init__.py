"""Video to text: frames and sound in, one caption out."""
