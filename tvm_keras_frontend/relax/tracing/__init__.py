"""Run Keras's own code on Values, so that what it computes becomes Relax operators.

Keras 3 layers compute with the functions of a backend, which `backend` redirects to `ops`. Code
that calls TensorFlow itself, as all of tf_keras does, is traced by TensorFlow into a graph, which
`tf_graph` converts. `layer_calls` puts converters in the place of `call` and collects refusals.
`purity` refuses code that tracing would get wrong.
"""

from .layer_calls import attempt, run, stand_in, tracing

__all__ = ["attempt", "run", "stand_in", "tracing"]
