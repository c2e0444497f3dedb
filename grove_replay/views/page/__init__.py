"""One self-contained HTML page: `data` makes what it shows, and `document` puts that with `assets/`."""
