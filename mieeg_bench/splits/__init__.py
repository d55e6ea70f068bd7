"""Which trials train and which test. Nothing but the table of trials decides it."""
