"""The back ends that follow LAPACK's conventions, and the staging that they share."""
