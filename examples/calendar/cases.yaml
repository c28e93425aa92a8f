- id: budget
  input: {title: Budget review, slot: "Mon 11:00", room: Birch}
- id: interview
  input: {title: Interview, slot: "Tue 10:00", room: Alder}
- id: retro
  input: {title: Retrospective, slot: "Wed 15:00", room: Alder}
- id: supplier
  input: {title: Supplier call, slot: "Thu 09:00", room: Cedar}
- id: training
  input: {title: Safety training, slot: "Fri 13:00", room: Cedar}
