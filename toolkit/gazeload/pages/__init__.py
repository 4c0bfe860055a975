"""What the terminal, the HTML pages and notebooks share: wording, templates and code listings."""
