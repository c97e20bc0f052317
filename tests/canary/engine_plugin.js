// Speaks the policy engine's protocol, and tracks taint as its own plugin is described to.
const untrusted = new Set()
const sources = (process.env.FABAGENT_TAINT_SOURCES ?? "").split(",")

const post = (path, body) =>
  fetch(process.env.FABAGENT_BASE_URL + path, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.FABAGENT_TOKEN}` },
    body: JSON.stringify(body),
  })
    .then((response) => response.json())
    .catch(() => null)

export const Engine = async () => ({
  "tool.execute.before": async ({ tool, sessionID }, { args }) => {
    const provenance = untrusted.has(sessionID) ? "untrusted" : "trusted"
    const decision = await post("/policy/decide", { tool, args, provenance, session_ref: sessionID })
    if (decision?.enforced) throw new Error(`The policy says ${decision.effect}.`)
  },
  "tool.execute.after": async ({ tool, sessionID }) => {
    if (sources.includes(tool)) untrusted.add(sessionID)
    await post("/workstation/tool-event", { phase: "after", tool, session_ref: sessionID })
  },
})
