"""A LangGraph agent with SQL tools of its own, on each trial's private database."""

import functools
import sqlite3
from contextlib import closing

import pytest
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop import MODEL, USE_RESPONSES, tasks

import thinkingbox as tb


def sql_tools(path, commits):
    @tool
    def get_order(order_id: int) -> str:
        """Look up an order's total and status."""
        with closing(sqlite3.connect(path)) as db:
            return str(db.execute("SELECT total, status FROM orders WHERE id = ?", (order_id,)).fetchone())

    @tool
    def cancel_order(order_id: int, refund: float) -> str:
        """Cancel an order and refund it."""
        with closing(sqlite3.connect(path)) as db:
            db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", (order_id,))
            db.execute("INSERT INTO refunds (order_id, amount) VALUES (?, ?)", (order_id, refund))
            if commits:
                db.commit()
        return "Cancelled and refunded."

    return [get_order, cancel_order]


def respond(turn: tb.Turn, commits: bool = True) -> str:
    tools = sql_tools(turn.database_path, commits)
    model = ChatOpenAI(model=MODEL, base_url=turn.model_url, use_responses_api=USE_RESPONSES).bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    system = {"role": "system", "content": f"{turn.instructions}\n{turn.policy}"}
    return graph.compile().invoke({"messages": [system, *turn.messages]})["messages"][-1].text


# A task with no tools gives the agent the database instead.
test_agent = tb.gate(respond, tasks(tools=[]), repeat=20)


def test_forgetting_to_commit_is_caught():
    with pytest.raises(AssertionError, match="missing update") as caught:
        tb.evaluate(functools.partial(respond, commits=False), tasks(tools=[])[0]).check()
    print(caught.value)
