"""From users' arrays to a call: signatures, views, broadcasting and errors."""
