from teachkit.toy.sweeps import Loss as Loss
