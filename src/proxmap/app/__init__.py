"""The app: a page in the browser for people who do not program. It is a front on `analyze`."""
