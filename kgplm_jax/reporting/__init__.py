"""What people read: tables, charts and the model card."""
