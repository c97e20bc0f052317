"""Pydantic AI's messages, and its spans of the same run."""

import json

import shop
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, InstrumentationSettings, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def agent(name, turns, *tools):
    replies = ([ToolCallPart(tool, args, i) for i, tool, args in turn] for turn in turns)
    model = FunctionModel(lambda *_: ModelResponse(next(replies, [TextPart("Done.")])))
    return Agent(model, name=name, tools=tools)


def pay(amount: int) -> str:
    raise ModelRetry("no funds")


async def ask_researcher(input: str) -> str:
    return (await agent("researcher", shop.RESEARCHER, shop.search).run(input)).output


exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))

buyer = agent("buyer", shop.BUYER, shop.read_page, pay, ask_researcher)
bought = buyer.run_sync("Buy tyres.", conversation_id=shop.SESSION)
mailer = agent("mailer", shop.MAILER, shop.send_email)
mailed = mailer.run_sync("Tell Ann.", message_history=bought.all_messages())

shop.save(
    "pydantic-ai-messages.jsonl", *(json.loads(r.all_messages_json()) for r in (bought, mailed))
)
shop.save(
    "pydantic-ai-spans.jsonl", *(json.loads(s.to_json()) for s in exporter.get_finished_spans())
)
