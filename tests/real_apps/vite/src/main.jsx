import React, { Suspense, lazy } from "react";
import { createRoot } from "react-dom/client";

const Counter = lazy(() => import("./Counter.jsx"));

createRoot(document.querySelector("#root")).render(
  <Suspense fallback={<p>Loading…</p>}>
    <Counter />
  </Suspense>,
);
