"""The levbag application. Its modules are private: the interface is the `levbag` command."""
