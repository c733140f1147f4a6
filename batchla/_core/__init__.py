"""The routine table, the call record and the back ends' base class."""
