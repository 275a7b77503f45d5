"""Certify a policy on questions with known answers, serve it, and ask it one."""

import json
import random
import subprocess
import sys
import urllib.request

import prudent

MODEL = "google/flan-t5-small"
PEOPLE = ["Anna", "Ben", "Chen", "Dara", "Emil", "Fatima"]
TOWNS = ["Oslo", "Rome", "Lima", "Cairo", "Delhi", "Perth"]


def question(chance):
    homes = dict(zip(chance.sample(PEOPLE, 3), chance.sample(TOWNS, 3), strict=True))
    facts = " ".join(f"{person} lives in {town}." for person, town in homes.items())
    person = chance.choice(list(homes))
    return prudent.Belief(f"{facts} Where does {person} live?", references=[homes[person]])


chance = random.Random(0)
questions = [question(chance) for _ in range(150)]
beliefs = prudent.sample(prudent.load_model(MODEL), questions, n=8, max_tokens=6)
policy = prudent.calibrate(beliefs, risk=0.15, meaning="lexical")
policy.save("policy.json")
print("The policy", policy.calibration)

command = [sys.executable, "-m", "prudent", "serve", "--policy", "policy.json", "--port", "0"]
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
    try:
        url = next(line for line in server.stderr if line.startswith("serving")).split()[-1]
        body = {"messages": [{"role": "user", "content": question(chance).prompt}]}
        request = urllib.request.Request(
            f"{url}/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request) as response:
            reply = json.load(response)
    finally:
        server.terminate()
print(body["messages"][0]["content"], reply["choices"][0]["message"]["content"])
print("Certified:", reply["prudent"]["certified"])
