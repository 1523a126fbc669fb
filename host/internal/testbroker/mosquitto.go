package testbroker

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/host/internal/testwait"
)

// Mosquitto is an MQTT broker with persistence and no limit on its queues.
type Mosquitto struct {
	*relay
	tb           testing.TB
	options      Options
	dir, program string
	process      *os.Process
	exited       chan struct{}

	mu       sync.Mutex
	received map[string][]string
}

// NewMosquitto starts one. Without the program it skips the test, or fails it when CI=true.
func NewMosquitto(tb testing.TB, options Options) *Mosquitto {
	tb.Helper()
	m := &Mosquitto{program: findProgram(tb, "mosquitto"), relay: newRelay(tb), tb: tb, options: options, dir: tb.TempDir(), received: map[string][]string{}}
	if options.Username != "" {
		out, err := exec.Command(findProgram(tb, "mosquitto_passwd"), "-c", "-b", m.path("passwords"), options.Username, options.Password).CombinedOutput()
		if err != nil {
			tb.Fatalf("%v: %s", err, out)
		}
	}
	tb.Cleanup(m.Stop)
	m.Start()
	for _, topic := range options.Topics {
		m.Await(topic, func([]string) bool { return true }) // from now on the broker keeps messages for Await
	}
	return m
}

func findProgram(tb testing.TB, name string) string {
	tb.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	for _, candidate := range append(debian, name, "/usr/sbin/"+name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is not installed", name)
	}
	tb.Skipf("%s is not installed", name)
	return ""
}

func (m *Mosquitto) path(name string) string { return filepath.Join(m.dir, name) }

func (m *Mosquitto) config(port int) string {
	self, err := user.Current()
	check(m.tb, err)
	lines := []string{
		"user " + self.Username, "persistence true", "persistence_location " + m.dir + string(filepath.Separator),
		"max_queued_messages 0", "set_tcp_nodelay true", fmt.Sprintf("listener %d 127.0.0.1", port),
		fmt.Sprint("allow_anonymous ", m.options.Username == ""),
	}
	if m.options.Username != "" {
		lines = append(lines, "password_file "+m.path("passwords"))
	}
	if m.options.MaxMessage > 0 {
		lines = append(lines, fmt.Sprint("max_packet_size ", m.options.MaxMessage))
	}
	if c := m.options.Certs; c != nil {
		lines = append(lines, "cafile "+c.CertFile, "certfile "+c.CertFile, "keyfile "+c.KeyFile, "require_certificate true")
	}
	return strings.Join(append(lines, m.options.Settings...), "\n") + "\n"
}

// Start implements [Broker].
func (m *Mosquitto) Start() {
	m.tb.Helper()
	for range 5 { // another process may take the port first
		if m.tryStart() {
			return
		}
	}
	log, _ := os.ReadFile(m.path("log"))
	m.tb.Fatalf("mosquitto did not start:\n%s", log)
}

func (m *Mosquitto) tryStart() (running bool) {
	m.tb.Helper()
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(m.tb, err)
	address, _ := free.Addr().(*net.TCPAddr)
	check(m.tb, free.Close())
	check(m.tb, os.WriteFile(m.path("conf"), []byte(m.config(address.Port)), 0o600))
	log, err := os.Create(m.path("log"))
	check(m.tb, err)
	defer log.Close()
	command, exited := exec.Command(m.program, "-c", m.path("conf")), make(chan struct{})
	command.Stderr = log
	check(m.tb, command.Start())
	m.process = command.Process
	m.exited = exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	testwait.Until(m.tb, "mosquitto to start", func() bool {
		select {
		case <-exited:
			return true
		default:
			said, _ := os.ReadFile(log.Name())
			running = strings.Contains(string(said), " running")
			return running
		}
	})
	if running {
		m.point(address.String())
	}
	return running
}

// Stop implements [Broker]. The broker saves its sessions as it ends.
func (m *Mosquitto) Stop() {
	m.point("")
	if m.process == nil {
		return
	}
	if m.process.Signal(syscall.SIGTERM) != nil {
		_ = m.process.Kill()
	}
	<-m.exited
	m.process = nil
}

func (m *Mosquitto) connect(ctx context.Context, id string) *paho.Client {
	m.tb.Helper()
	conn, err := net.Dial("tcp", m.Addr())
	check(m.tb, err)
	if m.options.Certs != nil {
		conn = tls.Client(conn, m.options.Certs.Config())
	}
	client := paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn), PacketTimeout: testwait.Patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.received[r.Packet.Topic] = append(m.received[r.Packet.Topic], string(r.Packet.Payload))
			return true, nil
		}},
	})
	_, err = client.Connect(ctx, &paho.Connect{
		ClientID: id, Username: m.options.Username, UsernameFlag: m.options.Username != "",
		Password: []byte(m.options.Password), PasswordFlag: m.options.Password != "",
		Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(math.MaxUint32)), ReceiveMaximum: new(uint16(math.MaxUint16))},
	})
	check(m.tb, err)
	return client
}

// Publish implements [Broker]. Only sessions that have subscribed get the messages.
func (m *Mosquitto) Publish(topic string, messages ...string) {
	m.tb.Helper()
	ctx, cancel := patient(m.tb)
	defer cancel()
	client := m.connect(ctx, "testbroker")
	defer client.Disconnect(&paho.Disconnect{}) //nolint:errcheck // it closes the connection either way
	for i, message := range messages {
		options := paho.PublishOptions{Method: paho.PublishMethod_AsyncSend}
		if i == len(messages)-1 {
			options.Method = paho.PublishMethod_Blocking // acknowledgements come in order
		}
		_, err := client.PublishWithOptions(ctx, &paho.Publish{Topic: topic, QoS: 1, Payload: []byte(message)}, options)
		check(m.tb, err)
	}
}

// Await implements [Broker]. A later call may see a message twice, as QoS 1 allows.
func (m *Mosquitto) Await(topic string, done func([]string) bool) (messages []string) {
	m.tb.Helper()
	ctx, cancel := patient(m.tb)
	defer cancel()
	client := m.connect(ctx, "testbroker-"+topic)
	defer client.Disconnect(&paho.Disconnect{}) //nolint:errcheck // it closes the connection either way
	_, err := client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
	check(m.tb, err)
	testwait.Until(m.tb, "messages on "+topic, func() bool {
		m.mu.Lock()
		messages = slices.Clone(m.received[topic])
		m.mu.Unlock()
		return done(messages)
	})
	return messages
}
