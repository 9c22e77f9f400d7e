"""Between the model's images and real folders."""
