def greet(messages, tools):
    return "Hi"
