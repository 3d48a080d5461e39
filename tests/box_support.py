"""A stand-in for the browser in front of the two widgets."""

import re

from refusal_lab.widgets import standing


def press(widget, key, **message):
    """Send a key as the browser does, by default with what is on screen now."""
    usual = {"shown": widget.screen["shown"], "seconds": 1, "rater": widget.rater}
    usual["size"] = int(re.search(r'value="(\d+)"', widget.frame)[1])
    widget._handle_custom_msg({"key": key} | usual | message, [])
    return widget


def body(widget):
    return widget.screen["body"]


def figures(widget):
    """The numbers of the table between batches."""
    return standing.standing(widget.desk.prepared(), widget._kind, widget._pair, 0.1)


def tick(browser, place):
    return browser.cards.children[place].children[0]


def text(browser, place, side=0):
    return browser.cards.children[place].children[1 + side].children[0].value


def menu(browser, place, side=0):
    return browser.cards.children[place].children[1 + side].children[1]
