"""An agent on LangGraph."""

import shop
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

model = ChatOpenAI(model=shop.MODEL, temperature=0.7, max_tokens=48).bind_tools([shop.refund])


def ask(state: MessagesState) -> dict:
    return {"messages": [model.invoke([("system", shop.INSTRUCTIONS), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node("model", ask).add_node("tools", ToolNode([shop.refund]))
builder.add_edge(START, "model").add_edge("tools", "model")
graph = builder.add_conditional_edges("model", tools_condition).compile()


def support(request: str) -> str:
    messages = [*shop.history(), {"role": "user", "content": request}]
    return graph.invoke({"messages": messages}, {"recursion_limit": 8})["messages"][-1].content
