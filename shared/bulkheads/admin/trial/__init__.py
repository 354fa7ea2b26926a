"""Cases with expected answers, run on a candidate and on stable before any user is moved."""
