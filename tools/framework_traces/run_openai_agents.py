"""The OpenAI Agents SDK's own spans, and OpenInference's of the same run."""

import json

import agents
import shop
from agents.tracing.processors import BatchTraceProcessor
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class Scripted(agents.Model):
    def __init__(self, turns):
        self.turns = iter(turns)

    async def get_response(self, *arguments, **options):
        calls = [
            ResponseFunctionToolCall(
                type="function_call", call_id=call_id, name=tool, arguments=json.dumps(args)
            )
            for call_id, tool, args in next(self.turns, [])
        ]
        text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
        done = ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed", content=[text]
        )
        return agents.ModelResponse(calls or [done], agents.Usage(), None)

    def stream_response(self, *arguments, **options):
        raise NotImplementedError


class ToList:
    def export(self, items):
        exported.extend(item.export() for item in items)


def agent(name, turns, *functions):
    tools = list(map(agents.function_tool, functions))
    return agents.Agent(name, model=Scripted(turns), tools=tools)


exported, inference, provider = [], InMemorySpanExporter(), TracerProvider()
processor = BatchTraceProcessor(ToList())
agents.set_trace_processors([processor])
provider.add_span_processor(SimpleSpanProcessor(inference))
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider, exclusive_processor=False)

buyer = agent("buyer", shop.BUYER + shop.HAND_OVER, shop.read_page, shop.pay)
researcher = agent("researcher", shop.RESEARCHER, shop.search)
buyer.tools.append(researcher.as_tool("ask_researcher", "Ask the researcher."))
buyer.handoffs.append(agent("mailer", shop.MAILER, shop.send_email))
config = agents.RunConfig(group_id=shop.SESSION)
result = agents.Runner.run_sync(buyer, "Buy tyres.", run_config=config)
processor.shutdown()

shop.save("openai-agents-spans.jsonl", *exported)
shop.save("openai-agents-items.json", result.to_input_list())
spans = (json.loads(span.to_json()) for span in inference.get_finished_spans())
shop.save("openai-agents-openinference-spans.jsonl", *spans)
