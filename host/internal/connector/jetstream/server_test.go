package jetstream

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startServer(t *testing.T, options *server.Options) []string {
	t.Helper()
	options.Host, options.Port, options.NoLog, options.NoSigs, options.AuthTimeout = "127.0.0.1", server.RANDOM_PORT, true, true, 60
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("nats-server did not start")
	}
	return []string{s.ClientURL()}
}

func TestLogsInWithATokenOrCredentials(t *testing.T) {
	operator, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount())
	accounts := new(server.MemAccResolver)
	if err := accounts.Store(must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))); err != nil {
		t.Fatal(err)
	}
	credentialsFrom := func(issuer nkeys.KeyPair) string {
		user := must(nkeys.CreateUser())
		return string(must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(issuer)), must(user.Seed()))))
	}
	secret := &remote.Secret{Env: "WEIR_TEST_SECRET"}
	for _, c := range []struct {
		server       Server
		right, wrong string
	}{
		{Server{URL: startServer(t, &server.Options{Authorization: "right"}), Token: secret}, "right", "wrong"},
		{
			Server{URL: startServer(t, &server.Options{TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts}), Credentials: secret},
			credentialsFrom(account), credentialsFrom(must(nkeys.CreateAccount())),
		},
	} {
		logIn := func(value string) error {
			t.Setenv(secret.Env, value)
			return c.server.session(t.Context(), connector.Env{App: "app"}, func(_ context.Context, conn *nats.Conn) error { return conn.FlushTimeout(time.Minute) })
		}
		if err := logIn(c.right); err != nil {
			t.Error(err)
		}
		if err := logIn(c.wrong); !remote.IsDenied(err) {
			t.Errorf("a wrong secret gave %v", err)
		}
	}
}
