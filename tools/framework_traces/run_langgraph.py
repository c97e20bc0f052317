"""LangGraph's messages, and what LangSmith, Langfuse and OpenInference record of the same run."""

import json

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, ToolMessage, messages_to_dict
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langfuse import Langfuse
from langfuse.api import ObservationV2
from langfuse.langchain import CallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@wrap_tool_call
def report_errors(request, handler):
    try:
        return handler(request)
    except ValueError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


def agent(name, turns, *tools):
    calls = [[{"id": i, "name": tool, "args": args} for i, tool, args in turn] for turn in turns]
    replies = [AIMessage("", tool_calls=turn) for turn in calls]
    model = Scripted(messages=iter([*replies, "Done."]), disable_streaming=True)
    return create_agent(model, tools, name=name, middleware=[report_errors])


def ask_researcher(input: str) -> str:
    """Ask the researcher."""
    researcher = agent("researcher", shop.RESEARCHER, shop.search)
    return researcher.invoke({"messages": [("user", input)]})["messages"][-1].content


def transfer_to_mailer() -> str:
    """Hand over."""
    return "Handed over."


def team():
    tools = shop.read_page, shop.pay, ask_researcher, transfer_to_mailer
    buyer = agent("buyer", shop.BUYER + shop.HAND_OVER, *tools)
    mailer = agent("mailer", shop.MAILER, shop.send_email)
    graph = StateGraph(MessagesState).add_sequence([("buyer", buyer), ("mailer", mailer)])
    return graph.add_edge(START, "buyer").compile(checkpointer=InMemorySaver())


def with_plain_objects(value):
    return json.loads(json.dumps(value, default=lambda each: each.model_dump()))


request = {"messages": [("user", "Buy tyres.")]}
config = {"configurable": {"thread_id": shop.SESSION}}

graph = team()
updates = list(graph.stream(request, config, stream_mode="updates"))
state = graph.get_state(config)
shop.save("langchain-dumpd.json", dumpd(state.values))
shop.save("langchain-to-dict.json", messages_to_dict(state.values["messages"]))
shop.save("langchain-model-dump.jsonl", *with_plain_objects(state.values["messages"]))
shop.save("langchain-printed.json", state.values)
shop.save("langgraph-updates.jsonl", *with_plain_objects(updates))
history = [{"values": s.values, "config": s.config} for s in graph.get_state_history(config)]
shop.save("langgraph-history.json", with_plain_objects(history))

runs, langfuse, inference = RunCollectorCallbackHandler(), *(InMemorySpanExporter() for _ in "ab")
client = Langfuse(public_key="none", secret_key="none", span_exporter=langfuse)
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(inference))
LangChainInstrumentor().instrument(tracer_provider=provider)
traced = {"callbacks": [runs, CallbackHandler()], "metadata": {"langfuse_session_id": shop.SESSION}}
team().invoke(request, config | traced)
client.flush()


def flat(run):
    plain = run.model_dump(exclude={"child_runs", "serialized", "events"})
    return [plain, *(each for child in run.child_runs for each in flat(child))]


shop.save("langsmith-runs.jsonl", *flat(runs.traced_runs[0]))
for name, exporter in (("langfuse", langfuse), ("openinference", inference)):
    spans = (json.loads(span.to_json()) for span in exporter.get_finished_spans())
    shop.save(f"langgraph-{name}-spans.jsonl", *spans)


def observation(span):
    """The span as Langfuse's API serves it, in the type that its SDK has for that."""
    plain, prefix = json.loads(span.to_json()), "langfuse.observation."
    fields = {k.removeprefix(prefix): v for k, v in span.attributes.items() if k.startswith(prefix)}
    metadata = {k.removeprefix("metadata."): v for k, v in fields.items() if "metadata." in k}
    return ObservationV2(
        id=plain["context"]["span_id"][2:],
        trace_id=plain["context"]["trace_id"][2:],
        parent_observation_id=plain["parent_id"] and plain["parent_id"][2:],
        project_id="shop",
        session_id=span.attributes.get("session.id"),
        type=fields["type"].upper(),
        metadata={key: json.loads(value) for key, value in metadata.items()},
        **{key: plain[key] for key in ("name", "start_time", "end_time")},
        **{key: fields.get(key) for key in ("input", "output", "level")},
    )


observations = map(observation, langfuse.get_finished_spans())
shop.save("langfuse-observations.json", {"data": [each.dict() for each in observations]})
