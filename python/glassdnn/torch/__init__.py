"""glassdnn inside PyTorch: `torch.compile(model, backend="glassdnn")`."""
