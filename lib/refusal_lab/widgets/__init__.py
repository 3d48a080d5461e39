"""The two widgets of JupyterLab: one reads replies, and one labels them."""
