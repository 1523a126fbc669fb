package sandbox

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
)

// randomKeys make a guest's random bytes: AES of the batch's seed and a counter.
// What a guest shows of them therefore tells nothing of the rest, or of the secret.
type randomKeys struct {
	// start serves until the first batch. Operators keep salts that they drew
	// from it, so what it gives for a secret must never change.
	start cipher.Block
	batch cipher.Block
}

func newRandomKeys(secret []byte, stage string) randomKeys {
	derive := func(purpose string) cipher.Block {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(purpose))
		block, _ := aes.NewCipher(mac.Sum(nil)) // 32 bytes make a key
		return block
	}
	return randomKeys{start: derive("start"), batch: derive("batch " + stage)}
}

func (g *guest) fillRandom(b []byte) {
	key := g.keys.start
	if g.fed {
		key = g.keys.batch
	}
	block := make([]byte, aes.BlockSize)
	for len(b) > 0 {
		le.PutUint64(block, g.seed)
		le.PutUint64(block[8:], g.world.Draws)
		g.world.Draws++
		key.Encrypt(block, block)
		b = b[copy(b, block):]
	}
}
