"""Sets the wall clock of a program under test."""

import os

import time_machine

time_machine.travel(float(os.environ["TEST_CLOCK"])).start()
