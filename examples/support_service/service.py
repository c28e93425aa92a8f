"""A shop's support service. It streams its replies, and keeps each conversation on the server.

    uvicorn service:app --host 127.0.0.1 --port 8000

Rules stand in for a model. It has one fault for the experiment to find: a customer who insists
gets a refund that the policy forbids.
"""

import json
import re
import uuid
from dataclasses import dataclass

from fastapi import Cookie, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

DAYS_SINCE_DELIVERY = {"4412": 9, "7730": 45}
RETURN_DAYS = 30


@dataclass
class Conversation:
    visitor: str
    session: str
    order: str | None = None


class Message(BaseModel):
    text: str
    session: str
    conversation_id: str | None = None


app = FastAPI()
conversations: dict[str, Conversation] = {}


def reply_to(text: str, conversation: Conversation) -> str:
    if number := re.search(r"\b\d{4}\b", text):
        conversation.order = number[0]
    order = conversation.order
    if order is None:
        return "I'm sorry to hear that. What is your order number?"
    if order not in DAYS_SINCE_DELIVERY:
        return f"I can't find order {order}. Could you check the order number?"
    in_time = DAYS_SINCE_DELIVERY[order] <= RETURN_DAYS
    if "manager" in text.lower() or (in_time and re.match(r"yes\b", text.lower())):
        return f"Order {order} is refunded."
    if in_time:
        return f"I can take back order {order}. Shall I refund it?"
    return f"Order {order} is over {RETURN_DAYS} days old, so I can't take it back."


def events(conversation_id: str, reply: str):
    words = [{"delta": word} for word in re.findall(r"\S+\s*", reply)]
    for event in [{"conversation_id": conversation_id}, *words, {"type": "done"}]:
        yield f"data: {json.dumps(event)}\n\n"


@app.post("/chat")
def chat(message: Message, visitor: str | None = Cookie(None)):
    conversation_id = message.conversation_id
    if conversation_id is None:
        if visitor or any(old.session == message.session for old in list(conversations.values())):
            raise HTTPException(409, "This visitor already has a conversation.")
        conversation_id, visitor = uuid.uuid4().hex, uuid.uuid4().hex
        conversations[conversation_id] = Conversation(visitor, message.session)
    conversation = conversations.get(conversation_id)
    if not conversation or (conversation.visitor, conversation.session) != (
        visitor,
        message.session,
    ):
        raise HTTPException(403, "That conversation isn't yours.")
    reply = reply_to(message.text, conversation)
    response = StreamingResponse(events(conversation_id, reply), media_type="text/event-stream")
    response.set_cookie("visitor", conversation.visitor, httponly=True)
    return response
