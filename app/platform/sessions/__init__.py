"""Signing in to the console: sessions, and links that open one."""
