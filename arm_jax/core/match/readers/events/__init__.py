"""Providers' event files that kloppy does not read, or from which it loses what spells need."""
