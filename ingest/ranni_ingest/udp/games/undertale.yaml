# Undertale RL's reward terms. The key table is the default one.
changes: {exp: 0.1, hp: 1, fight: 0.1, max_hp: 1}
novelties: {room: 10}
