export default function (pi) {
  let reply = Promise.resolve({})

  pi.on("session_start", (_, context) => {
    reply = runHook(context.sessionManager.getSessionId(), context.cwd)
    reply.then(({ systemMessage }) => systemMessage && context.ui.notify(systemMessage, "info")).catch(() => {})
  })

  pi.on("before_agent_start", async ({ systemPrompt }) => {
    const notice = (await reply).hookSpecificOutput?.additionalContext
    return notice ? { systemPrompt: `${systemPrompt}\n\n${notice}` } : undefined
  })
}
