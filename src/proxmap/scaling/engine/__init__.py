"""The search for the map of lowest stress: no checks, labels or notes in here."""
