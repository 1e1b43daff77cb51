"""Text, tables, figures and the page. Nothing is computed here."""
