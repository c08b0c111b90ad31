"""An OpenAI Agents agent as a worker, with the class's MCP tools under the claim's fence."""

from agents import Agent, Model, Runner
from agents.mcp import MCPServerStreamableHttp, create_static_tool_filter

from slateplane import AsyncClaim, AsyncClient


async def route(model: Model | str, claim: AsyncClaim) -> None:
    url, headers = await claim.mcp_connection()
    async with MCPServerStreamableHttp(
        {"url": url, "headers": headers},
        tool_filter=create_static_tool_filter(allowed_tool_names=["get_record", "write"]),
        client_session_timeout_seconds=40,
    ) as tools:
        agent = Agent(
            name="router",
            instructions="Read the ticket, and set its team.",
            model=model,
            mcp_servers=[tools],
            mcp_config={"convert_schemas_to_strict": True},
        )
        await Runner.run(agent, f"The ticket's id is {claim.id}")


async def serve(model: Model | str, **options) -> None:
    """The client renews each lease for as long as the model thinks."""
    async with AsyncClient() as client:
        await client.records("tickets").work("route", lambda claim: route(model, claim), **options)
