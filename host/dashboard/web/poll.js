// Asks the server the same question again and again.

const timeout = 10_000;

// Not kept in a cookie, which the browser would also send to every other port of this machine.
const secret = new URLSearchParams(location.search).get("secret");
const headers = new Headers(secret ? { Authorization: `Bearer ${encodeURIComponent(secret)}` } : {});

/** @param {string} url @param {AbortSignal} signal */
async function ask(url, signal) {
  // The page's own address may hold a password, which fetch refuses.
  const response = await fetch(new URL(url, location.origin + location.pathname), { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]) })
    .catch(() => undefined);
  if (!response) throw new Error(`${location.host} does not answer`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Returns a function that asks at once. An answer to an earlier question is then dropped.
 * @template T
 * @param {object} job
 * @param {number} job.every milliseconds from an answer to the next question
 * @param {() => boolean} job.idle whether to leave out a turn
 * @param {() => string | undefined} job.url
 * @param {(answer: T) => void} job.answered
 * @param {(reason: string) => void} job.failed
 */
export function poll({ every, idle, url, answered, failed }) {
  let current = new AbortController();
  let timer = 0;
  const wait = () => { timer = setTimeout(() => (idle() ? wait() : now()), every); };

  async function now() {
    clearTimeout(timer);
    current.abort();
    current = new AbortController();
    const { signal } = current;
    const question = url();
    const settle = question === undefined ? undefined : await ask(question, signal).then(
      (answer) => () => answered(answer),
      (error) => () => failed(error.message));
    if (signal.aborted) return;
    wait();
    settle?.();
  }
  return now;
}
