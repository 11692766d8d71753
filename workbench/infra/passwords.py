"""Passwords in URLs."""

from urllib.parse import SplitResult

from workbench.secrets.shapes import masked, url_passwords


def without_url_passwords(text: str) -> str:
    return masked(text, url_passwords(text))


def has_torn_login(url: SplitResult) -> bool:
    """A bare / ? or # in a password ends the host early, and the rest would be quoted in errors as a name."""
    return "@" not in url.netloc and "@" in url.path + url.query + url.fragment
