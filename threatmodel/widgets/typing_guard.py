"""Sends what is being typed in the form without waiting for the cursor to leave its box."""

import anywidget

_PAUSE_MS = 700


class TypingGuard(anywidget.AnyWidget):
    """An answer goes after a pause. Leaving the page with text that has not gone gets a warning."""

    _esm = f"""
    export default {{
      render() {{
        let unsent = null, timer;
        const stop = new AbortController();
        const on = (name, handler) =>
          window.addEventListener(name, handler, {{ capture: true, signal: stop.signal }});
        const send = () => unsent?.dispatchEvent(new Event("change", {{ bubbles: true }}));
        on("input", ({{ target }}) => {{
          if (!target.matches?.(".tm-form input[type=text]")) return;
          unsent = target;
          clearTimeout(timer);
          if (target.closest(".tm-prose")) timer = setTimeout(send, {_PAUSE_MS});
        }});
        on("change", ({{ target }}) => target === unsent && (unsent = null));
        on("focusout", ({{ target }}) => target === unsent && (unsent = null));
        on("beforeunload", (event) => {{
          if (unsent) event.preventDefault();
          send();
        }});
        return () => stop.abort();
      }},
    }};
    """
