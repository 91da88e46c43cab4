"""A mail message as one row. docs/mail.md describes it.

Nothing here loads Arrow, since a filter starts once for each message.
"""
