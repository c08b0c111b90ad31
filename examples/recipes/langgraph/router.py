"""A LangGraph agent as a worker. Its tool writes through the claim, and so under its fence."""

from typing import Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from slateplane import Claim, Client


def route(model: BaseChatModel, claim: Claim) -> None:
    @tool
    def assign(team: Literal["billing", "shipping"], reason: str) -> str:
        """Gives the ticket to a team."""
        claim.update(lambda _: {"team": team}, evidence=reason)
        return "Assigned."

    def think(state: MessagesState) -> dict[str, object]:
        return {"messages": [model.bind_tools([assign]).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([assign]))
    graph.add_edge(START, "think").add_edge("tools", "think")
    graph.add_conditional_edges("think", tools_condition)
    subject = claim.record["fields"]["subject"]["value"]
    messages = [("system", "Assign this ticket to a team."), ("user", subject)]
    graph.compile().invoke({"messages": messages})


def serve(model: BaseChatModel, **options) -> None:
    """The client renews each lease for as long as the model thinks."""
    with Client() as client:
        tickets = client.records("tickets")
        tickets.work("route", lambda claim: route(model, claim), fields=["subject"], **options)
