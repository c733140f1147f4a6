"""The back ends. Each is imported when a call first needs it."""
