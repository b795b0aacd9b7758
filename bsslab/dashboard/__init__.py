"""The labs as web pages, served by Voila: `bsslab dashboard`."""

# An upload is one websocket message, and by default one above 10 MB is dropped without a word.
TORNADO = {"websocket_max_message_size": 500 * 10**6}
