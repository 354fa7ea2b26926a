"""Requests for each operation, from which the offline planner learns its words."""

GET_CUSTOMER = [
    "Show my account details",
    "What address do you have on file for me?",
    "Which shipping address and zip code is my default?",
    "How much is left on my gift card?",
    "What is my gift card balance?",
    "Which payment methods and cards have I saved?",
    "What name and email are on my profile?",
    "Where do you think I live, and what contact info is registered?",
    "How many credits or funds remain in my wallet?",
]
LIST_ORDERS = [
    "List my orders",
    "What have I ordered?",
    "What did I buy most recently?",
    "Show my purchase history",
    "Do I have any orders still pending?",
    "Has my latest order been dispatched, shipped or delivered?",
    "Where is my stuff?",
    "When will my package arrive?",
    "My parcel is late and has not turned up",
    "Is my shipment on its way, or still in the warehouse?",
    "Any news or ETA on what I am waiting for?",
]
GET_ORDER = [
    "Where is my order #W1234567?",
    "What is the status of #W1234567?",
    "Has order #W1234567 shipped yet?",
    "Show me which items are in order #W1234567",
    "I need the tracking number for #W1234567",
    "How much did I pay for #W1234567?",
]
GET_PRODUCT = [
    "Which options does product 1234567890 come in?",
    "Is product 1234567890 in stock?",
    "What does product 1234567890 cost?",
    "What other colours and sizes are available?",
    "Do you have it in black, white, blue or red?",
    "Which versions or models do you carry, and at what price?",
]
CANCEL_ORDER = [
    "Cancel order #W1234567, it is no longer needed",
    "Please cancel #W1234567, I ordered by mistake",
    "I changed my mind, call off my order",
    "I want to cancel my purchase",
    # The word before a bracket is another way to give the reason in it.
    "Cancel what I do not want (no longer needed)",
    "Cancel it, it is not required (no longer needed)",
    "Cancel it, it was an accident (ordered by mistake)",
    "Cancel it, I ordered in error (ordered by mistake)",
    "Cancel it, I ordered accidentally (ordered by mistake)",
    "Cancel it, I ordered mistakenly (ordered by mistake)",
]
RETURN_ITEMS = [
    "Return item 1234567890 from order #W1234567 and refund gift_card_1234567",
    "I want to return what I received",
    "Send back my purchase, I do not like it",
]
EXCHANGE_ITEMS = [
    "Exchange item 1234567890 in order #W1234567 for 2345678901, using paypal_1234567",
    "Mine arrived and does not fit, exchange it for a bigger or smaller size",
    "It came broken, cracked or faulty, swap it for another one",
    "Mine is the wrong size, too small or too large, so exchange it",
    "Trade what was delivered for a different colour",
]
CHANGE_ITEMS = [
    "Change item 1234567890 in order #W1234567 to 2345678901, using paypal_1234567",
    "Before it ships, switch the shirt in my order to a different size",
    "Modify the items in my pending order",
]
CHANGE_ORDER_ADDRESS = [
    "Change the shipping address of order #W1234567",
    "Change the address of #W1234567 to 12 Elm Street, Austin, TX, USA, 78701",
    "Redirect #W1234567 to my work address",
    "Update the delivery address on my pending order",
]
CHANGE_PAYMENT = [
    "Change the payment method of order #W1234567 to credit_card_1234567",
    "Switch #W1234567 to my gift card",
    "Update my order so that it is paid with PayPal instead",
]
CHANGE_DEFAULT_ADDRESS = [
    "Change my default address",
    "Change my default address to 12 Elm Street, Austin, TX, USA, 78701",
    "I have moved, update the address on my account",
    "Set a new home address in my profile",
]
GOODWILL_CREDIT = [
    "Credit order #W1234567 with $15 as goodwill, since it came late",
    "I want a credit for my order, as compensation",
]
