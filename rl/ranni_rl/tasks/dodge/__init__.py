"""The dodge task: forward is held, HP is refilled, and the policy only times its rolls."""
