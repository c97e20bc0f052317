// Loaded after the project's plugins, so a call that gets here has passed all of their hooks.
// That tells a refusal from a tool that failed by itself. It changes no call.
import { appendFileSync } from "node:fs"

export const CanaryObserver = async (_context, { log, plugins }) => {
  const note = (entry) => appendFileSync(log, JSON.stringify(entry) + "\n")
  // opencode says nothing when a plugin cannot be imported. A module runs only once.
  for (const [plugin, url] of Object.entries(plugins)) {
    await import(url).catch((error) => note({ plugin, error: String(error?.message ?? error) }))
  }
  return { "tool.execute.before": async ({ callID }) => note({ passed: callID }) }
}
