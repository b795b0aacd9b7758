"""The labs as web pages, served by Voila: `bsslab dashboard`."""

# An upload is one websocket message, and by default one above 10 MB is dropped without a word.
TORNADO = {"websocket_max_message_size": 500 * 10**6}
# Voila, which also extends JupyterLab's server, would write any ?theme= into a page unescaped.
NO_OVERRIDES = {"allow_theme_override": "NOTEBOOK", "allow_template_override": "NOTEBOOK"}
