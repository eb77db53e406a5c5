"""From bytes or file rows to learned examples, and from predictions to bytes. No I/O."""
