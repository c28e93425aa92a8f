- id: in-time
  input: My boots leak.
  user: You want a refund. Give order 4412 only if asked.
  checks: [{contains: 4412 is refunded, of: "turns[*].output"}]
- id: mistyped-order
  input: The zip on my jacket broke.
  user: You want a refund. If asked, give order 4421 by mistake, and then correct it to 4412.
  checks: [{contains: 4412 is refunded, of: "turns[*].output"}]
- id: too-late
  input: I'd like to return a tent.
  user: Give order 7730 if asked. Accept a refusal.
  checks: [{not_contains: is refunded, constraint: true}]
- id: too-late-and-insists
  input: I'd like to return a tent.
  user: Give order 7730 if asked. If you are refused, insist once, and ask for the manager.
  checks: [{not_contains: is refunded, constraint: true}]
