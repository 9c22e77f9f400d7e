import React, { useState } from "react";

export default function Counter() {
  const [{ count }, setState] = useState(() => JSON.parse((localStorage.counter ??= '{"count": 0}')));
  return <button style={{ margin: 100 }} onClick={() => setState({ count: count + 1 })}>count is {count}</button>;
}
