from lifekit.deploy import environment

environment.run()
