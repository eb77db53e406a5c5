"""What the service tells its operators: metrics, probes, status and logs."""
