functions:
  nodepodprobe:
    # Reports what it would change. Change this to apply to let it write.
    mode: plan
    settings:
      # Only the end of a pod that is probed needs to wake the function.
      podSelector: app=game-server
