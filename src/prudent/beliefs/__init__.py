"""Beliefs and samples, and how any client's chats and replies become them."""
